"""The formats of learning management systems, with one file for each platform."""
