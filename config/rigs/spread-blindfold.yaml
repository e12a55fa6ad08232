# Three robots cover three landmarks, and none senses another.
rate: 10
world: {name: spread-blindfold}
team: true
sensors:
  a: {kind: vector, names: [speed_x, speed_y, x, y, a_x, a_y, b_x, b_y, c_x, c_y]}
  b: {kind: vector, names: [speed_x, speed_y, x, y, a_x, a_y, b_x, b_y, c_x, c_y]}
  c: {kind: vector, names: [speed_x, speed_y, x, y, a_x, a_y, b_x, b_y, c_x, c_y]}
actions:
  a: {kind: discrete, choices: [stay, left, right, down, up]}
  b: {kind: discrete, choices: [stay, left, right, down, up]}
  c: {kind: discrete, choices: [stay, left, right, down, up]}
