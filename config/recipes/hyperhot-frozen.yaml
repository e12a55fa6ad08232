# The papers' protocol: the fusion is fitted on random play and frozen, and the policy only ever has
# both sensors. To learn by sight and act by ear: policy.sensors=image
rig: hyperhot
fusion: {method: f2c, supervised: false, latent: 48, sensor_weights: {image: 2, sound: 10}}
pretraining: {ticks: 200000, steps: 3000}
policy: {learner: ppo, steps: 8000000, epochs: 2, width: 192}
