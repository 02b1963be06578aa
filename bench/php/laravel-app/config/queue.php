<?php

declare(strict_types=1);

return [
    'default' => getenv('QUEUE_CONNECTION') ?: 'drover',
    'connections' => ['redis' => ['driver' => 'redis', 'connection' => 'default', 'queue' => 'q', 'retry_after' => 90]],
    'failed' => ['driver' => 'null'],
];
