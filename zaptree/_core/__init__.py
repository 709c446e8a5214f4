"""The compiled tree machinery. It knows arrays, and nothing of scikit-learn."""
