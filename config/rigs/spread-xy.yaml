# Two robots cover two landmarks. One senses only the x of both, and the other only the y.
rate: 10
world: {name: spread-xy}
team: true
sensors:
  x: {kind: vector, names: [first_x, second_x, first_speed, second_speed, a_x, a_y, b_x, b_y]}
  y: {kind: vector, names: [first_y, second_y, first_speed, second_speed, a_x, a_y, b_x, b_y]}
actions:
  x: {kind: discrete, choices: [stay, left, right, down, up]}
  y: {kind: discrete, choices: [stay, left, right, down, up]}
