# Swing up and balance, from rewards alone. The fusion is fitted on random play and frozen, and the
# policy only ever has both sensors. To learn by sight and act by ear: policy.sensors=image
rig: pendulum
fusion: {method: gmc, supervised: false, dropout: false, latent: 16}
pretraining: {ticks: 40000, steps: 2500}
policy: {learner: ppo, steps: 2500000, width: 64}
