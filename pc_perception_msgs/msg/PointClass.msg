uint32 id                  # the `label` of its points; 0 is unlabelled
string name
std_msgs/ColorRGBA color
bool is_object             # objects get instance ids; background does not
