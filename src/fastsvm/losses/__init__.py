"""Kernel machines with any convex loss: min ½βᵀKβ + Σ cᵢ ℓ(yᵢ, (Kβ)ᵢ + b), where cᵢ = C·weightᵢ."""
