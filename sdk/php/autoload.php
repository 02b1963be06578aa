<?php

declare(strict_types=1);

// For applications without Composer.
spl_autoload_register(static function (string $class): void {
    if (!str_starts_with($class, 'Drover\\')) {
        return;
    }
    $file = __DIR__ . '/src/' . strtr(substr($class, strlen('Drover\\')), '\\', '/') . '.php';
    if (is_file($file)) {
        require $file;
    }
});
