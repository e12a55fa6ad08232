# The papers' protocol: the fusion is fitted on random play and frozen, and the policy only ever has
# both sensors. To learn by sight and act by ear: policy.sensors=image
rig: hyperhot
fusion:
  method: gmc
  supervised: false
  dropout: false
  reconstruction: true
  command: true
  latent: 64
  sensor_weights: {image: 10, sound: 3}
pretraining: {ticks: 200000, steps: 3000}
policy: {learner: ppo, steps: 8000000, epochs: 2, width: 256, trunk: true}
