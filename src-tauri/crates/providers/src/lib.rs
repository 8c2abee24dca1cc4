//! Wire formats, credentials and prices of model providers.
