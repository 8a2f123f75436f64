"""What earlier releases stored, brought to the present format by named steps that run once."""
