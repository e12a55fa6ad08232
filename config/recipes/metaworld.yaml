# Pick-place from three cameras, by imitating Metaworld's scripted expert.
# For another task: mm train metaworld rig.world.task=push
rig: metaworld
fusion: {method: f2c}
