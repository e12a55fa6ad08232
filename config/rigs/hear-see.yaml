# Two robots go to a landmark. One hears where it is, and the other sees where they are.
rate: 10
world: {name: hear-see}
team: true
sensors:
  hear: {kind: vector, names: [landmark_x, landmark_y]}
  see: {kind: vector, names: [hear_x, hear_y, see_x, see_y, hear_vx, hear_vy, see_vx, see_vy]}
actions:
  hear: {kind: discrete, choices: [stay, left, right, down, up]}
  see: {kind: discrete, choices: [stay, left, right, down, up]}
