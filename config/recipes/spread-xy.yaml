# MARO over QMIX. For another PettingZoo environment: mm train spread-xy rig=FILE
rig: spread-xy
policy: {learner: qmix, width: 64, discount: 0.9, learning_rate: 0.003}
