# Any Metaworld task in a third of the time: mm train metaworld-quick rig.world.task=hammer
rig: metaworld
fusion: {method: f2c, encoder: tiny}
data: {demonstrations: 150, rounds: 3, corrections: 75}
policy: {steps: 5000}
evidence: {episodes: 100}
