# Gymnasium's BipedalWalker, with its observation cut into the five views of the F2C paper.
rate: 50
world:
  name: gymnasium
  task: BipedalWalker-v3
  views:
    angles: [0, 4, 6, 9, 11]
    spins: [1, 5, 7, 10, 12]
    velocity: [2, 3]
    contact: [8, 13]
    lidar: [14, 15, 16, 17, 18, 19, 20, 21, 22, 23]
sensors:
  angles: {kind: vector}
  spins: {kind: vector}
  velocity: {kind: vector}
  contact: {kind: vector}
  lidar: {kind: vector}
actions:
  legs:
    kind: continuous
    names: [hip_1, knee_1, hip_2, knee_2]
    low: [-1, -1, -1, -1]
    high: [1, 1, 1, 1]
