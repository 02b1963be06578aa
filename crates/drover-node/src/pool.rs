mod settings;

pub use settings::PoolSettings;
