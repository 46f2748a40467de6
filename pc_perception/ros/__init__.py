"""The lifecycle nodes and the player: the only folder that imports rclpy."""
