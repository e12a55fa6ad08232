# Win the game from rewards alone. The fusion is fitted on random play and frozen, and the policy
# lacks a sensor in two episodes of three. The papers' protocol is policy.unplugged=0.
rig: hyperhot
fusion:
  method: gmc
  supervised: false
  dropout: false
  subsets: false
  reconstruction: true
  latent: 64
  sensor_weights: {image: 5, sound: 3}
pretraining: {ticks: 200000, steps: 3000}
policy: {learner: ppo, steps: 5000000, epochs: 2, unplugged: 0.67}
