# Win the game from rewards alone. PPO trains the fusion too, and lacks a sensor in two episodes of
# three.
rig: hyperhot
fusion: {method: f2c, latent: 64}
pretraining: {ticks: 40000}
policy: {learner: ppo, steps: 12000000, epochs: 2, unplugged: 0.67}
