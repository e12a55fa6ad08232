# MARO over QMIX. For another PettingZoo environment: mm train speaker-listener rig=FILE
rig: speaker-listener
policy: {learner: qmix, width: 64, discount: 0.9, learning_rate: 0.003}
