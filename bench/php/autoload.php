<?php

declare(strict_types=1);

require __DIR__ . '/../../sdk/php/autoload.php';

error_reporting(E_ALL & ~E_DEPRECATED);
spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Bench\\')) {
        require __DIR__ . '/src/' . substr($class, strlen('Bench\\')) . '.php';
    }
});
