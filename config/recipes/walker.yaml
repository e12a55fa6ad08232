# F2C with memory and PPO learn together, while each view is missing at any tick with a chance of up
# to 0.9. For another environment: mm train walker rig=FILE
rig: walker
fusion: {method: f2c, memory: true, weight: 1}
pretraining: {ticks: 20000, steps: 500}
policy: {learner: ppo, steps: 2000000, dropout: [0, 0.9], rollout: 128, epochs: 3}
evidence: {episodes: 20}
