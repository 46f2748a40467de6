# The objects of one labelled cloud, with its stamp and frame.

std_msgs/Header header
Instance[] instances
