# MARO over QMIX. For another PettingZoo environment: mm train spread-blindfold rig=FILE
rig: spread-blindfold
policy: {learner: qmix, width: 64, discount: 0.9, learning_rate: 0.003}
