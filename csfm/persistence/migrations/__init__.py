"""What only the model files and pickles of earlier releases need. No fit runs this code."""
