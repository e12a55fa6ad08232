# F2C and PPO learn together from Metaworld's own rewards, while each camera is missing half the time.
rig: metaworld
fusion: {method: f2c, encoder: tiny}
pretraining: {ticks: 2500}
policy: {learner: ppo, steps: 120000, batch: 128, rollout: 64, epochs: 3, dropout: 0.5, discount: 0.9}
evidence: {episodes: 30}
