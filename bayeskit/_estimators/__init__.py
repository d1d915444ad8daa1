"""The scikit-learn protocol: parameters, one fit path, fitted attributes."""
