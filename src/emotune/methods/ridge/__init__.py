"""The default method: a ridge-penalised discriminant, and its adaptation with or without labels."""
