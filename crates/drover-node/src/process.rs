mod settings;

pub use settings::ProcessSettings;
