# MARO over QMIX. For another PettingZoo environment: mm train speaker-listener rig=FILE
rig: speaker-listener
policy: {learner: qmix, steps: 1200000, discount: 0.8, learning_rate: 0.003}
evidence: {episodes: 500}
