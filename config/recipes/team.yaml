# MARO over QMIX, for any PettingZoo environment: mm train team rig=FILE
rig: spread-xy
policy: {learner: qmix, discount: 0.95, learning_rate: 0.002}
