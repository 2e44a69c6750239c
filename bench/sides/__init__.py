"""What runs inside a timed process. A module here imports only what that side's environment has."""
