# MARO over QMIX. For another PettingZoo environment: mm train spread-blindfold rig=FILE
rig: spread-blindfold
policy: {learner: qmix, steps: 1600000, discount: 0.8, learning_rate: 0.003}
evidence: {episodes: 500}
