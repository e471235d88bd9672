"""The parts of their capabilities that Torque and PBS Pro share."""
