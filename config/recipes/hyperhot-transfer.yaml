# The policy only ever has both sensors. PPO trains the fusion too, and GMC's contrastive loss aligns
# each sensor alone with it, on the policy's own play. To learn by sight: policy.sensors=image
rig: hyperhot
fusion: {method: gmc, weight: 0.3, dropout: false, command: true, latent: 24, width: 256}
pretraining: {ticks: 40000, steps: 0}
policy: {learner: ppo, steps: 4000000, epochs: 2, critic: 3, learning_rate: 0.002}
