//! Pushes three emails to an embedded store, sends them with a pool, and prints how each ended.
//!
//! Run it with `cargo run -p drover-queue --example mailer`. Give it a `redis://` URL to use Redis instead.

use std::time::Duration;

use drover::{Drover, Job, JobContext, JobError};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Email {
    to: String,
}

#[derive(Serialize)]
struct Receipt {
    attempt: u32,
}

async fn send_email(email: Email, job: JobContext) -> Result<Receipt, JobError> {
    if !email.to.contains('@') {
        return Err(JobError::give_up("that is not an address"));
    }
    if email.to.starts_with("busy") && job.attempt() == 1 {
        return Err(JobError::retry_in(Duration::from_millis(200), "the mailbox is busy"));
    }
    job.log(format!("sent to {}", email.to));
    Ok(Receipt { attempt: job.attempt() })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let url = std::env::args().nth(1).unwrap_or_else(|| format!("sqlite://{}/jobs.db", folder.path().display()));
    let drover = Drover::open(&url).await?;

    let mut pushed = Vec::new();
    for to in ["ada@example.com", "busy@example.com", "nobody"] {
        pushed.push(drover.push(Job::new("email", &Email { to: to.into() })?.queue("mail")?).await?);
    }

    // A service would run its pool until `tokio::signal::ctrl_c()` instead.
    let report = async {
        for push in &pushed {
            match drover.wait(&push.id, Some(&push.queue), Duration::from_secs(30)).await {
                Ok(job) => println!("{} is {} after {} attempt(s)", job.payload, job.state, job.attempts),
                Err(error) => eprintln!("{error}"),
            }
        }
    };
    drover.pool("mail").concurrency(64).handle("email", send_email).run(report).await?;
    Ok(())
}
