# The speaker knows which of three landmarks the listener must go to.
rate: 10
world: {name: speaker-listener}
team: true
sensors:
  speaker: {kind: vector, names: [red, green, blue]}
  listener: {kind: vector, names: [vx, vy, a_x, a_y, b_x, b_y, c_x, c_y, one, two, three]}
actions:
  speaker: {kind: discrete, choices: [one, two, three]}
  listener: {kind: discrete, choices: [stay, left, right, down, up]}
