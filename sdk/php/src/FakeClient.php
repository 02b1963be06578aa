<?php

declare(strict_types=1);

namespace Drover;

use Drover\Transport\InlineTransport;

/** A Client for an application's tests, which records its pushes and runs nothing. */
final class FakeClient extends Client
{
    private readonly InlineTransport $record;

    public function __construct()
    {
        $this->record = new InlineTransport(null);
        parent::__construct($this->record);
    }

    /**
     * The jobs so far, batch members included, after a trip through JSON. Each has `id`, `type`, `queue` and
     * `payload`, and whichever options were given, spelled as in the HTTP API.
     *
     * @return list<array<array-key, mixed>>
     */
    public function pushed(?string $type = null, ?string $queue = null): array
    {
        return array_values(array_filter(
            $this->record->pushed(),
            static fn (array $job): bool => ($type ?? $job['type']) === $job['type']
                && ($queue ?? $job['queue']) === $job['queue'],
        ));
    }
}
