"""Train small neural networks and prove them right, over the reals and in binary32."""
