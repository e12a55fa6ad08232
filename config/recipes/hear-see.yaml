# MARO over QMIX. For another PettingZoo environment: mm train hear-see rig=FILE
rig: hear-see
policy: {learner: qmix, width: 64, discount: 0.9, learning_rate: 0.003}
