# Any fault in any optional sensor, for any bundle. --seed chooses which.
random: {phases: 20, seconds: 2}
