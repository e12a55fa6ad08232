# Swing up and balance, from rewards alone. The fusion is fitted on random play and frozen, and the
# policy only ever has both sensors. To learn by sight and act by ear: policy.sensors=image
rig: pendulum
fusion: {method: gmc, supervised: false, dropout: false, subsets: false, latent: 16}
pretraining: {ticks: 40000, steps: 3000, batch: 128}
policy: {learner: ppo, steps: 2000000, width: 64}
