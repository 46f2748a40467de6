# One object, in the frame of the cloud that it was found in.

uint32 id                        # the `instance` of its points in the labelled cloud; it lasts
uint32 label                     # the id of its class
string class_name
float32 score                    # the mean confidence of its points, from 0 to 1
geometry_msgs/Pose pose          # the middle of its box; x runs along its length and z is up
geometry_msgs/Vector3 size       # length, width and height of what was measured, in metres
uint32 point_count               # measured points only
bool has_velocity                # false when the velocity is unknown
geometry_msgs/Vector3 velocity   # metres per second against `fixed_frame`, along the cloud's axes
