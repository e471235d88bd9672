"""What Torque and PBS Pro have kept in common from their ancestor."""
