<?php

declare(strict_types=1);

namespace Drover\Laravel;

use Drover\GiveUp;
use Drover\Job;
use Drover\Retry;
use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job as JobContract;
use Illuminate\Queue\Jobs\Job as BaseJob;

/** A job as Laravel sees it. It notes what Laravel decides, which becomes the answer to the node. */
final class DroverJob extends BaseJob implements JobContract
{
    public ?\Throwable $error = null;

    private int $releaseDelay = 0;

    /**
     * @param Job $drover For `$this->job->drover->progress()` and the like.
     * @param array<array-key, mixed> $decoded
     */
    public function __construct(
        Container $container,
        string $connectionName,
        public readonly Job $drover,
        private readonly array $decoded,
    ) {
        $this->container = $container;
        $this->connectionName = $connectionName;
        $this->queue = $drover->queue;
    }

    public function getJobId(): string
    {
        return $this->drover->id;
    }

    public function getRawBody(): string
    {
        return $this->drover->rawPayload;
    }

    /**
     * Laravel would decode it again for each field that it looks at.
     *
     * @return array<array-key, mixed>
     */
    public function payload(): array
    {
        return $this->decoded;
    }

    public function attempts(): int
    {
        return $this->drover->attempt;
    }

    /** @param \DateTimeInterface|\DateInterval|int $delay */
    public function release(mixed $delay = 0): void
    {
        $this->releaseDelay = max(0, $this->secondsUntil($delay));
        parent::release($this->releaseDelay);
    }

    /** @param \Throwable|null $e */
    public function fail(mixed $e = null): void
    {
        $this->error = $e ?? $this->error;
        parent::fail($e);
    }

    /** Null for success. */
    public function verdict(): GiveUp|Retry|null
    {
        return match (true) {
            $this->failed => new GiveUp($this->because('marked itself as failed'), $this->error),
            $this->released => new Retry($this->releaseDelay, $this->because('released itself'), $this->error),
            $this->deleted => null,
            default => new Retry(null, $this->because('was neither deleted nor released'), $this->error),
        };
    }

    /** An exception speaks for itself. */
    private function because(string $what): string
    {
        return $this->error === null ? "the job {$what}" : '';
    }
}
