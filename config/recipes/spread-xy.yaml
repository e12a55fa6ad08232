# MARO over QMIX. For another PettingZoo environment: mm train spread-xy rig=FILE
rig: spread-xy
policy: {learner: qmix, steps: 2000000, discount: 0.8, learning_rate: 0.003}
evidence: {episodes: 500}
