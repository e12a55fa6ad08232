# MARO over QMIX, with values for a short task that leaves little to chance.
rig: spread-blindfold
policy: {learner: qmix, steps: 4000000, discount: 0.8, huber: 0.1, learning_rate: 0.003}
evidence: {episodes: 500}
