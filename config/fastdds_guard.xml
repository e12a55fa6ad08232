<?xml version="1.0" encoding="UTF-8"?>
<!-- The guard uses UDP alone. Through shared memory, a suspended subscriber can block its publisher
     for a second, which would hold back the stop. LOCALHOST_ONLY is what ROS's own localhost range
     sets, less the shared memory that this range adds. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>32</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="mm_guard" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <discovery_config>
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>250000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
        <!-- LOCALHOST_ONLY
        <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
        LOCALHOST_ONLY -->
      </builtin>
    </rtps>
  </participant>
  <!-- A new subscriber may hear nothing until a heartbeat, which by default comes every 3 s. -->
  <data_writer profile_name="writers" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>200000000</nanosec></heartbeatPeriod></times>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </data_writer>
</profiles>
