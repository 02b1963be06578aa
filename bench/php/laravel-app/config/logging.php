<?php

declare(strict_types=1);

return [
    // Workers reset the default channel before each job. With none, Laravel would log an emergency every time.
    'default' => 'null',
    'channels' => ['null' => ['driver' => 'monolog', 'handler' => Monolog\Handler\NullHandler::class]],
];
