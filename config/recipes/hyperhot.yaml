rig: hyperhot
fusion: {method: gmc, supervised: false, reconstruction: true, latent: 64}
pretraining: {ticks: 200000, steps: 3000}
policy: {learner: ppo, steps: 5000000, epochs: 2, unplugged: 0.67}
