<?xml version="1.0" encoding="UTF-8"?>
<!-- Room in shared memory for a few whole clouds. Fast DDS's own 512 kB overflows within one,
     which then has to be sent again. The built-in transports stay, so other computers hear the
     nodes over UDP, unless ROS is confined to localhost. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_clouds</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="pc_perception" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_clouds</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
