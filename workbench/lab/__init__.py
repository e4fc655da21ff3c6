"""The Reward lab without its screen: trying, probing, auditing and re-scoring a reward, and guarding it with cases."""
