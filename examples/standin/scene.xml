<mujoco model="standin">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <statistic extent="1" center="0.4 0 0.1"/>
  <visual>
    <global offwidth="640" offheight="480"/>
    <quality shadowsize="0" offsamples="0" numslices="10" numstacks="2" numquads="1"/>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
    <map znear="0.05" zfar="5"/>
  </visual>

  <default>
    <geom type="box" contype="0" conaffinity="0" rgba="0.85 0.86 0.88 1"/>
    <default class="solid">
      <geom contype="1" conaffinity="1" solref="0.01 1" friction="0.5"/>
      <default class="finger">
        <joint type="slide" range="0 0.055" damping="45" armature="0.5"/>
        <geom size="0.017 0.004 0.04" pos="0 0.004 0.04" mass="0.05" condim="4"
              friction="1 0.01" rgba="0.15 0.3 0.75 1"/>
      </default>
    </default>
  </default>

  <asset>
    <texture name="table" type="2d" builtin="checker" width="128" height="128" mark="random"
             random="0.12" rgb1="0.74 0.68 0.56" rgb2="0.68 0.61 0.5" markrgb="0.58 0.51 0.41"/>
    <material name="table" texture="table" texrepeat="7 7"/>
  </asset>

  <worldbody>
    <light directional="true" dir="0.2 0.3 -1" diffuse="0.35 0.35 0.33" specular="0 0 0"
           castshadow="false"/>
    <camera name="front" pos="0.85 -0.05 0.5" mode="targetbody" target="focus" fovy="32"/>
    <camera name="side" pos="0.7 0.36 0.47" mode="targetbody" target="focus" fovy="32"/>
    <body name="focus" pos="0.38 0 0.055"/>

    <!-- The room. Cameras draw it once, so keep it behind all that moves. -->
    <geom class="solid" type="plane" pos="0.2 0 0" size="1.2 1.2 1" material="table" rgba="1 1 1 1"/>
    <geom type="cylinder" size="0.06 0.015" pos="0 0 0.015" rgba="0.25 0.25 0.28 1"/>
    <geom type="cylinder" size="0.035 0.2" pos="0 0 0.2"/>
    <geom size="0.07 0.05 0.012" pos="0.12 -0.22 0.012" euler="0 0 0.4" rgba="0.2 0.45 0.3 1"/>
    <geom size="0.05 0.035 0.008" pos="0.12 -0.22 0.032" euler="0 0 0.9" rgba="0.9 0.9 0.85 1"/>
    <geom type="cylinder" size="0.032 0.04" pos="0.13 0.2 0.04" rgba="0.9 0.75 0.2 1"/>
    <geom size="0.05 0.03 0.025" pos="0.4 -0.25 0.025" euler="0 0 -0.3" rgba="0.3 0.3 0.35 1"/>
    <geom size="0.06 0.004 0.004" pos="0.27 -0.19 0.004" euler="0 0 1" rgba="0.1 0.1 0.1 1"/>
    <geom size="0.045 0.06 0.001" pos="0.16 0.04 0.001" euler="0 0 -0.2" rgba="0.95 0.95 0.95 1"/>
    <geom size="0.03 0.03 0.001" pos="0.36 0.19 0.001" euler="0 0 0.5" rgba="0.5 0.75 0.8 1"/>

    <body name="upper_arm" pos="0 0 0.42" gravcomp="1">
      <joint name="shoulder" axis="0 0 1" range="-2 0.5" armature="0.05"/>
      <geom size="0.17 0.03 0.02" pos="0.15 0 0" mass="1"/>
      <body name="forearm" pos="0.3 0 0" gravcomp="1">
        <joint name="elbow" axis="0 0 1" range="0.5 2.6" armature="0.05"/>
        <geom size="0.17 0.025 0.015" pos="0.15 0 0.035" mass="0.6"/>
        <!-- Its origin is between the fingertips, so `lift` is their height above the table. -->
        <body name="hand" pos="0.3 0 -0.42" euler="0 0 -0.5" gravcomp="1">
          <joint name="lift" type="slide" axis="0 0 1" range="0 0.2" armature="0.5"/>
          <geom type="cylinder" size="0.008 0.2" pos="0 0 0.29" mass="0.2"/>
          <geom class="solid" size="0.012 0.063 0.007" pos="0 0 0.087" mass="0.2"
                rgba="0.3 0.3 0.33 1"/>
          <body name="left" childclass="finger" gravcomp="1">
            <joint name="finger" axis="0 1 0"/>
            <geom/>
          </body>
          <body name="right" childclass="finger" euler="0 0 3.14159265" gravcomp="1">
            <joint name="finger_mimic" axis="0 1 0"/>
            <geom/>
          </body>
        </body>
      </body>
    </body>

    <body name="block" pos="0.4 0 0.0225">
      <freejoint/>
      <geom class="solid" size="0.0225 0.0225 0.0225" mass="0.06" rgba="0.9 0.12 0.1 1"/>
    </body>
  </worldbody>

  <contact><exclude body1="left" body2="right"/></contact>
  <equality><joint joint1="finger" joint2="finger_mimic" solref="0.01 1"/></equality>

  <!-- Each arm servo trails its target by kv / kp, which is 70 ms. -->
  <actuator>
    <position joint="shoulder" kp="400" kv="28" forcerange="-15 15" inheritrange="1"/>
    <position joint="elbow" kp="200" kv="14" forcerange="-10 10" inheritrange="1"/>
    <position joint="lift" kp="1500" kv="105" forcerange="-30 30" inheritrange="1"/>
    <position joint="finger" kp="600" forcerange="-12 12" inheritrange="1"/>
  </actuator>
</mujoco>
