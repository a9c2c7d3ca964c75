"""From a plan of measurements to raw bits, and from bits to estimates."""
