rig: walker
fusion: {method: f2c, memory: true}
policy: {learner: ppo, steps: 3000000, dropout: [0, 0.9]}
evidence: {episodes: 30}
