<?php

declare(strict_types=1);

namespace Drover\Laravel;

use Drover\Client;
use Illuminate\Queue\Connectors\ConnectorInterface;

final class DroverConnector implements ConnectorInterface
{
    /** @param array<array-key, mixed> $config */
    public function connect(array $config): DroverQueue
    {
        /** @var array{url?: string|null, token?: string|null, queue?: string|null, after_commit?: bool} $config */
        return new DroverQueue(
            new Client($config['url'] ?? null, $config['token'] ?? null),
            $config['queue'] ?? 'default',
            $config['after_commit'] ?? false,
        );
    }
}
