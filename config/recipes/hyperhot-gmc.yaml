# As hyperhot-frozen, with GMC-Recon, whose contrastive loss keeps what both sensors share.
rig: hyperhot
fusion:
  method: gmc
  supervised: false
  dropout: false
  reconstruction: true
  command: true
  latent: 64
  width: 256
  sensor_weights: {image: 10, sound: 3}
pretraining: {ticks: 200000, steps: 5000}
policy: {learner: ppo, steps: 5000000, epochs: 2, width: 192, trunk: true, critic: 4}
